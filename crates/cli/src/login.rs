//! `latigo login` and `latigo logout`.

use std::{
    io::{self, IsTerminal, Read},
    process::ExitCode,
};

use latigo_core::{
    Harness, Host,
    accounts::{Account, AccountError, Identity, Logout, USAGE_PAGE},
};
use latigo_launch::{ConfigFlags, printable};

use crate::{Outcome, browser::BrowserFlags};

const MAX_KEY_BYTES: u64 = 16 << 10;

/// Sign in with ChatGPT, or store an OpenAI API key
///
/// Other providers need no login: they take their key from the environment.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// Read an API key from stdin instead: printenv OPENAI_API_KEY | latigo login --with-api-key
    #[arg(long, conflicts_with_all = ["new_account", "no_browser"])]
    with_api_key: bool,
    /// Sign in as another user, or to another workspace, than last time
    #[arg(long)]
    new_account: bool,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say which login is stored. The exit code is 1 if there is none
    Status,
}

/// Remove the stored API key, or revoke and remove the ChatGPT tokens
#[derive(clap::Args)]
pub(crate) struct LogoutArgs {}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        self.config.apply(&mut host);
        let harness = Harness::new(host);
        match self.action {
            Some(Action::Status) => {}
            None if self.with_api_key => harness.log_in_with_key(&key_from_stdin()?).await?,
            None => {
                let sign_in = harness.begin_sign_in(self.new_account).await?;
                let finish_with = async |address: &str| match sign_in.finish_with(address).await {
                    Err(AccountError::ForeignCallback) => None,
                    outcome => Some(outcome),
                };
                self.browser.sign_in("Continue with ChatGPT", &sign_in.url(), sign_in.finish(), finish_with).await?;
                eprintln!("Requests to OpenAI now use your ChatGPT plan. See and limit that at {USAGE_PAGE}");
            }
        }
        let account = harness.accounts().account()?;
        // Programs that wrap Codex look for these words on stderr.
        match &account {
            Some(Account::ApiKey) => eprintln!("Logged in using an API key"),
            Some(Account::ChatGpt(Identity { email, .. })) => {
                let user = email.as_ref().map(|email| format!(" as {}", printable(email)));
                eprintln!("Logged in using ChatGPT{}", user.unwrap_or_default());
            }
            None => eprintln!("Not logged in"),
        }
        Ok(if account.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl LogoutArgs {
    pub(crate) async fn run(self, host: Host) -> Outcome {
        match Harness::new(host).accounts().log_out().await? {
            Logout::NothingStored => eprintln!("Not logged in"),
            Logout::Done => eprintln!("Logged out"),
            Logout::NotRevoked(error) => {
                eprintln!("Logged out on this machine, but the tokens could not be revoked: {error}");
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn key_from_stdin() -> io::Result<String> {
    if io::stdin().is_terminal() {
        let cure = "printenv OPENAI_API_KEY | latigo login --with-api-key";
        return Err(io::Error::other(format!("pipe the key in, so that it stays off the screen: {cure}")));
    }
    let mut bytes = Vec::new();
    if io::stdin().take(MAX_KEY_BYTES).read_to_end(&mut bytes)? as u64 == MAX_KEY_BYTES {
        return Err(io::Error::other("the input is too long to be an API key"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
