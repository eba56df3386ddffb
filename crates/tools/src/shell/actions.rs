//! A script in the terms that clients show: it reads this, lists that, searches for the other.

use std::path::{Path, PathBuf};

use latigo_protocol::CommandAction;

use super::{Script, SimpleCommand};

impl Script {
    /// One action for each part, if all of them only read. Clients show the actions in place of the command, so
    /// anything else is given whole.
    pub fn actions(&self, cwd: &Path) -> Vec<CommandAction> {
        let mut folder = PathBuf::from(cwd);
        let each: Option<Vec<_>> = self.commands.iter().map(|command| command.actions(&mut folder)).collect();
        let actions = each.filter(|_| self.only_reads()).unwrap_or_default().concat();
        if actions.is_empty() { vec![CommandAction::Unknown { command: self.text.clone() }] } else { actions }
    }
}

impl SimpleCommand {
    /// None for a command that is none of the three; empty for one that only moves or filters.
    fn actions(&self, folder: &mut PathBuf) -> Option<Vec<CommandAction>> {
        let command = || self.text.clone();
        let read = |files: &[&str]| {
            let one = |file: &&str| {
                let name = Path::new(file).file_name().unwrap_or_default().to_string_lossy().into();
                CommandAction::Read { command: command(), name, path: folder.join(file) }
            };
            files.iter().map(one).collect()
        };
        let owned = |word: Option<&&str>| word.map(|word| word.to_string());
        let argv = self.argv()?;
        let value_of =
            |options: &[&str]| argv.windows(2).find(|pair| options.contains(&pair[0])).map(|pair| pair[1].to_owned());
        Some(match *argv.first()? {
            "cd" => {
                folder.push(argv.get(1)?);
                Vec::new()
            }
            "cat" | "nl" => read(&operands(&argv, &[])),
            "head" | "tail" => read(&operands(&argv, &["-n", "-c"])),
            "sed" => read(argv.get(3..)?),
            "ls" => {
                vec![CommandAction::ListFiles { command: command(), path: owned(operands(&argv, &["-I"]).first()) }]
            }
            "find" => {
                let path = owned(argv.get(1).filter(|word| !word.starts_with('-')));
                vec![match value_of(&["-name", "-iname", "-path"]) {
                    None => CommandAction::ListFiles { command: command(), path },
                    query => CommandAction::Search { command: command(), query, path },
                }]
            }
            "grep" | "rg" => {
                let operands =
                    operands(&argv, &["-e", "-g", "--glob", "-t", "--type", "-m", "-A", "-B", "-C", "--include"]);
                let mut operands = operands.iter();
                vec![if argv.contains(&"--files") {
                    CommandAction::ListFiles { command: command(), path: owned(operands.next()) }
                } else {
                    let query = value_of(&["-e"]).or_else(|| owned(operands.next()));
                    CommandAction::Search { command: command(), query, path: owned(operands.next()) }
                }]
            }
            "sort" | "uniq" | "wc" | "cut" | "tr" | "true" => Vec::new(),
            _ => return None,
        })
    }
}

/// The arguments that are neither options nor the values of `valued` ones.
fn operands<'a>(argv: &[&'a str], valued: &[&str]) -> Vec<&'a str> {
    argv.windows(2).filter(|pair| !pair[1].starts_with('-') && !valued.contains(&pair[0])).map(|pair| pair[1]).collect()
}
