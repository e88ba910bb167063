from bigembed.cli.main import run

run()
