"""The `glove-ooc` command and its subcommands, which load the library on first use, so `--help` is quick."""

import click

from glove_ooc.cli import commands, compare_command, query_commands, recommend_command, score_commands


@click.group("glove-ooc", context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="glove-ooc")
def glove_ooc_group() -> None:
    """GloVe word vectors for corpora and vocabularies larger than RAM.

    To resume any command after an interruption, run it again.
    """


for module in (commands, compare_command, query_commands, recommend_command, score_commands):
    for each in vars(module).values():
        if isinstance(each, click.Command):
            glove_ooc_group.add_command(each)
