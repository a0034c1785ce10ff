from flawline_tools.main import main

main(prog_name="flawline-tools")
