from treering.cli.main import main

main()
