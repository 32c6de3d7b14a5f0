from arauto.cli import main

main()
