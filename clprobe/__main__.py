from clprobe.cli.main import main

main()
