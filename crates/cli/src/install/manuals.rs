//! Manual pages and shell completions, made from the commands' own definitions.

use std::io;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use wavetap_compat::TOOLS;

use super::prefix::InstalledFile;

pub fn entries() -> io::Result<Vec<InstalledFile>> {
    let tools = TOOLS.iter().map(|tool| (tool.command)().name(tool.name));
    let mut entries = Vec::new();
    for command in [wavetap()].into_iter().chain(tools) {
        entries.extend(completions(&command));
        let mut command = command.disable_help_subcommand(true);
        command.build();
        add_pages(&command, &mut entries)?;
    }
    Ok(entries)
}

/// Without the subcommands that only wavetap itself runs, which completions would offer.
fn wavetap() -> Command {
    let all = crate::command();
    Command::new("wavetap")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(shown(&all).cloned())
}

fn shown(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

/// Each is where its shell looks, under a prefix that it knows.
fn completions(command: &Command) -> [InstalledFile; 3] {
    let name = command.get_name();
    let paths = [
        (Shell::Bash, format!("share/bash-completion/completions/{name}")),
        (Shell::Zsh, format!("share/zsh/site-functions/_{name}")),
        (Shell::Fish, format!("share/fish/vendor_completions.d/{name}.fish")),
    ];
    paths.map(|(shell, path)| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), name, &mut script);
        // For bash, clap spells a name with a hyphen in two ways, and so loses its subcommands.
        let [wrong, right] = ["__subcmd__", "__"].map(|hyphen| name.replace('-', hyphen));
        InstalledFile::file(path, String::from_utf8_lossy(&script).replace(&wrong, &right))
    })
}

fn add_pages(command: &Command, entries: &mut Vec<InstalledFile>) -> io::Result<()> {
    let page = Man::new(command.clone()).source(concat!("wavetap ", env!("CARGO_PKG_VERSION")));
    let mut text = Vec::new();
    page.render(&mut text)?;
    entries.push(InstalledFile::file(format!("share/man/man1/{}", page.get_filename()), text));
    shown(command).try_for_each(|command| add_pages(command, entries))
}
