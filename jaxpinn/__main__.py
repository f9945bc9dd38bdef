from jaxpinn.cli import run

run()
