from underspeech.cli.main import main

main()
