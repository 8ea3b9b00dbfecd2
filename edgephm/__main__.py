from edgephm.cli.main import main

main()
