from homeostat_cli.main import main

main()
