from cannery.cli import main

main()
