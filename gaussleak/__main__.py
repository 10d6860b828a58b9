from gaussleak.cli import main

main(prog_name="gaussleak")
