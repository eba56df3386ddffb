//! Sending the user to a browser, and waiting for a sign-in there to end.

use std::{
    io,
    process::{Command, Stdio},
    thread,
};

use tokio::sync::mpsc;

/// The address is on the screen, so a machine with no browser is no fault.
pub(crate) fn open(url: &str) {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    Command::new(opener).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
}

#[derive(clap::Args)]
pub(crate) struct BrowserFlags {
    /// Print the address to open, and start no browser
    #[arg(long)]
    no_browser: bool,
}

impl BrowserFlags {
    /// Takes the browser's return or a pasted address, whichever comes first. `finish_with` gives `None` for an address
    /// that is not the end of this sign-in.
    pub(crate) async fn sign_in<T>(
        &self,
        invitation: &str,
        url: &str,
        returned: impl Future<Output = T>,
        finish_with: impl AsyncFn(&str) -> Option<T>,
    ) -> T {
        eprintln!("{invitation} in your browser:\n\n{url}\n");
        eprintln!("A browser on another machine ends on a page that does not load. Paste its address here.");
        if !self.no_browser {
            open(url);
        }
        let mut pasted = pasted_lines();
        let by_hand = async {
            while let Some(address) = pasted.recv().await {
                match finish_with(&address).await {
                    Some(outcome) => return outcome,
                    None => eprintln!("That address is not the end of this sign-in; paste the whole of it"),
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            outcome = returned => outcome,
            outcome = by_hand => outcome,
        }
    }
}

fn pasted_lines() -> mpsc::Receiver<String> {
    let (paste, pasted) = mpsc::channel(1);
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| paste.blocking_send(line))
    });
    pasted
}
