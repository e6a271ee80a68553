from physio_stream.cli import main

main()
