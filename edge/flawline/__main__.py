from flawline.cli.main import main

main(prog_name="flawline")
