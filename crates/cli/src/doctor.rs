//! `latigo doctor`.

use std::{error::Error, process::ExitCode};

use latigo_core::{
    Harness, Host, ProviderCheck, ThreadOptions, config::Config, protocol::ThreadListParams, sandbox::Level,
    store::FORMAT_VERSION,
};
use latigo_launch::{ConfigFlags, printable};
use latigo_tools::rules::RuleSet;

use crate::Outcome;

type Finding = Result<String, Box<dyn Error>>;

/// Check the sandbox, the configuration, the thread store and the model provider
///
/// No request is sent, so a key that is wrong goes unnoticed. The exit code is 1 if a check fails.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigFlags,
}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        self.config.apply(&mut host);
        let harness = Harness::new(host);
        let findings = [
            ("sandbox", sandbox()),
            ("config", config(&harness)),
            ("store", store(&harness).await),
            ("provider", provider(&harness)),
        ];
        println!("latigo {}", env!("CARGO_PKG_VERSION"));
        for (name, finding) in &findings {
            let (mark, text) =
                finding.as_ref().map_or_else(|error| ("FAIL", error.to_string()), |text| ("ok", text.clone()));
            println!("{mark:4} {name:8} {}", printable(&text).replace('\n', "\n              "));
        }
        Ok(if findings.iter().all(|(_, finding)| finding.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn sandbox() -> Finding {
    let level = Level::detect()?;
    let meaning = match level {
        Level::Full => "namespaces, Landlock and seccomp",
        Level::Namespaces => "namespaces and seccomp; this kernel has no Landlock",
        Level::Landlock => {
            "Landlock and seccomp; namespaces are refused here.\nProtected paths are watched, not locked, and there is no loopback without the network"
        }
        Level::Seatbelt => "the macOS sandbox",
    };
    Ok(format!("level {level}: {meaning}"))
}

fn config(harness: &Harness) -> Finding {
    let workspace = harness.workspace(&ThreadOptions::default(), None)?;
    let config = Config::load(harness.host(), &workspace.cwd, &Default::default())?;
    let mut rules = RuleSet::default();
    config.rule_files.iter().try_for_each(|file| rules.load(&file.path, &file.text))?;

    let file = harness.host().home.join("config.toml");
    let mut lines =
        vec![format!("{}{}", file.display(), if file.exists() { "" } else { " (not there, so defaults apply)" })];
    let network = match workspace.allowlist() {
        Some(hosts) => format!("limited to {hosts}"),
        None => (if workspace.policy.has_network() { "on" } else { "off" }).into(),
    };
    lines.push(format!("sandbox mode {}, network {network}", workspace.policy));
    lines.extend(config.rule_files.iter().map(|file| format!("rules from {}", file.path.display())));
    lines.extend(
        config.untrusted.iter().map(|folder| format!("{} is ignored until you run `latigo trust`", folder.display())),
    );
    Ok(lines.join("\n"))
}

async fn store(harness: &Harness) -> Finding {
    harness.list_threads(ThreadListParams::default()).await?;
    let folder = harness.store().location().ok_or("it has no location")?;
    let bytes: u64 = folder.read_dir()?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum();
    Ok(format!("{}, format {FORMAT_VERSION}, {:.1} MB", folder.display(), bytes as f64 / 1e6))
}

fn provider(harness: &Harness) -> Finding {
    let ProviderCheck { provider, model, base_url } = harness.check_provider(&ThreadOptions::default())?;
    // A URL can hold a password or a key.
    let place = base_url.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default();
    Ok(format!("{model} from {provider} at {place} (set up; no request was sent)"))
}
