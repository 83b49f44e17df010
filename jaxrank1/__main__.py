from jaxrank1.cli import main

main(prog_name="jaxrank1")
