"""The stand-alone extension's build. It needs only the standard library, g++, binutils and ninja."""
