"""The one writer of spec text. A checked op and the importer both give it drafts, which it lays out as YAML."""
