from milcore.cli import main

main()
