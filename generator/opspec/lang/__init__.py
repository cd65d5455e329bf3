"""The rule language: its types, built-ins and IR, its checker and its printer."""
