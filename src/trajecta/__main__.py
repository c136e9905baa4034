from trajecta.cli.main import main

main(prog_name="trajecta")
