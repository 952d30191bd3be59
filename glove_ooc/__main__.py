from glove_ooc.cli import main

main()
