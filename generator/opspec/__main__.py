from opspec.cli.main import main

main(prog_name="opspec")
