//! The user's editor and pager. They have the terminal to themselves while they run.

use std::{env, fs};

use tokio::process::Command;

use crate::Error;

/// Returns the text as the editor left it.
pub(crate) async fn edit(text: &str) -> Result<String, Error> {
    let (variable, program) = chosen(&["VISUAL", "EDITOR"], "vi");
    Ok(run_on(text, ".md", program, variable).await?.trim_end().replace("\r\n", "\n"))
}

pub(crate) async fn page(text: &str) -> Result<(), Error> {
    let (variable, program) = chosen(&["PAGER"], "less");
    // Colours, from the end, and no leaving at once if it is short.
    let program = if program == "less" { "less -R -+F +G".into() } else { program };
    run_on(text, ".txt", program, variable).await.map(drop)
}

fn chosen(variables: &[&'static str], fallback: &str) -> (&'static str, String) {
    let set = variables.iter().find_map(|name| Some((*name, env::var(name).ok().filter(|value| !value.is_empty())?)));
    set.unwrap_or((variables[variables.len() - 1], fallback.into()))
}

async fn run_on(text: &str, suffix: &str, program: String, variable: &'static str) -> Result<String, Error> {
    let run = async {
        let file = tempfile::Builder::new().prefix("latigo-").suffix(suffix).tempfile()?.into_temp_path();
        fs::write(&file, text)?;
        // By custom these variables hold shell syntax, such as `code --wait`.
        let status = Command::new("sh").args(["-c", &format!("{program} \"$1\""), "sh"]).arg(&file).status().await?;
        Ok((status, fs::read(&file)?))
    };
    match run.await {
        Ok((status, bytes)) if status.success() => Ok(String::from_utf8_lossy(&bytes).into()),
        Ok((status, _)) => Err(Error::ProgramFailed { program, status, variable }),
        Err(source) => Err(Error::CannotRun { program, source }),
    }
}
