def main() -> None:
    from connect.cli.main import cli

    cli(prog_name="connect")


if __name__ == "__main__":
    main()
