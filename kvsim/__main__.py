from kvsim.cli.main import main

main()
