from dtdsl.cli.app import main

main()
