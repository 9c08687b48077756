from bacs.cli.main import main

main()
