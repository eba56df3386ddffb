//! What the model is told about its surroundings. It is said again only when it changes, so requests only grow.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use latigo_config::{Config, Host, TextFile, project_path, read_text};
use latigo_protocol::{ApprovalPolicy, ModeKind, SandboxPolicy, context::Topic};
use latigo_store::Settings;
use latigo_tools::files;

use crate::{Harness, Workspace};

pub(crate) const SYSTEM_PROMPT: &str = include_str!("prompts/system.md");

const PLAN_MODE: &str = include_str!("prompts/plan.md");

const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const DEFAULT_PROJECT_DOC_BYTES: usize = 32 << 10;

pub(crate) struct Briefing {
    /// What there is to say on each topic, if anything.
    pub(crate) messages: [(Topic, Option<String>); 4],
    /// The instruction files that were read.
    pub(crate) sources: Vec<PathBuf>,
    /// For the user.
    pub(crate) warnings: Vec<String>,
}

impl Briefing {
    pub(crate) fn new(harness: &Harness, settings: &Settings, config: &Config) -> Self {
        let untrusted = |folder: &PathBuf| {
            format!(
                "{} is ignored, because you have not trusted it as it is now. Read it, then run `latigo trust`",
                folder.display()
            )
        };
        let mut warnings = config.untrusted.iter().map(untrusted).chain(config.unknown_keys()).collect();
        let files = instruction_files(harness, settings, config, &mut warnings);
        let sections =
            files.iter().map(|TextFile { path, text }| format!("<file path={path:?}>\n{}\n</file>", text.trim()));
        let instructions = format!("# AGENTS.md instructions\n\n{}", sections.collect::<Vec<_>>().join("\n\n"));
        Self {
            messages: [
                (
                    Topic::DeveloperInstructions,
                    settings.developer_instructions.clone().filter(|text| !text.trim().is_empty()),
                ),
                (Topic::ProjectInstructions, (!files.is_empty()).then_some(instructions)),
                (Topic::Environment, Some(environment(settings))),
                (Topic::Mode, (settings.mode == ModeKind::Plan).then(|| PLAN_MODE.into())),
            ],
            sources: files.into_iter().map(|file| file.path).collect(),
            warnings,
        }
    }
}

/// The user's own file, then one for each folder from the project's root down to the working directory.
fn instruction_files(
    harness: &Harness,
    settings: &Settings,
    config: &Config,
    warnings: &mut Vec<String>,
) -> Vec<TextFile> {
    let mut read = |path: &Path| {
        read_text(path).unwrap_or_else(|error| {
            warnings.push(error.to_string());
            None
        })
    };
    let has_text = |file: &TextFile| !file.text.trim().is_empty();
    let Host { home, .. } = harness.host();
    let global = INSTRUCTION_FILES.iter().filter_map(|name| read(&home.join(name))).find(has_text);

    let mut budget = config.keys.project_doc_max_bytes.unwrap_or(DEFAULT_PROJECT_DOC_BYTES);
    let names =
        || INSTRUCTION_FILES.into_iter().chain(config.keys.project_doc_fallback_filenames.iter().map(String::as_str));
    let folders = project_path(&settings.cwd).into_iter().filter(|folder| budget > 0 && folder != home);
    let mut project: Vec<TextFile> =
        folders.filter_map(|folder| names().find_map(|name| read(&folder.join(name)))).filter(has_text).collect();

    // A repository could link its AGENTS.md to a private key, to have that sent to the model.
    let confined = Settings { sandbox_policy: SandboxPolicy::READ_ONLY, ..settings.clone() };
    let rules =
        || Workspace::new(harness, &confined, &config.keys, &[]).confinement.map(|confinement| confinement.rules());
    project.retain(|file| {
        let refusal = file.path.is_symlink().then(|| files::resolve(&file.path, rules().as_ref()).err()).flatten();
        warnings.extend(refusal.as_ref().map(|error| format!("{} is ignored: {error}", file.path.display())));
        refusal.is_none()
    });
    // The nearest file says most about the work at hand, so it is the last to be cut.
    for file in project.iter_mut().rev() {
        if file.text.len() > budget {
            file.text.truncate(file.text.floor_char_boundary(budget));
            warnings.push(format!("only {budget} bytes of {} fit; raise project_doc_max_bytes", file.path.display()));
        }
        budget -= file.text.len();
    }
    global.into_iter().chain(project.into_iter().filter(has_text)).collect()
}

fn environment(settings: &Settings) -> String {
    let today = jiff::Timestamp::now().strftime("%F");
    let mut text = format!(
        "<environment>\nWorking directory: {}\nSystem: {}, bash\nDate: {today}\n",
        settings.cwd.display(),
        std::env::consts::OS
    );
    let sandbox = match &settings.policy_in_force() {
        SandboxPolicy::DangerFullAccess => "none".into(),
        SandboxPolicy::ExternalSandbox { .. } => "managed outside Latigo".into(),
        SandboxPolicy::ReadOnly { .. } => "you can read files but not write them. Credentials are hidden".into(),
        SandboxPolicy::WorkspaceWrite(workspace) => {
            let roots: String = workspace.writable_roots.iter().map(|root| format!(", {}", root.display())).collect();
            let git = "Unless the user has granted it, .git is read-only";
            format!(
                "you can write only to the working directory{roots} and temporary files. {git}. Credentials are hidden"
            )
        }
    };
    let network = if settings.sandbox_policy.has_network() { "on" } else { "off" };
    let approvals = match settings.approval_policy {
        _ if settings.mode == ModeKind::Plan => "commands cannot be run outside the sandbox",
        ApprovalPolicy::Never => {
            "nobody can be asked. Work within these limits, and report what they kept you from doing"
        }
        ApprovalPolicy::Untrusted => "the user is asked before every patch, and every command that is not a plain read",
        ApprovalPolicy::OnFailure => "if the sandbox makes a command fail, the user is asked whether to run it outside",
        ApprovalPolicy::Granular(asked) if !asked.sandbox_approval => "commands cannot be run outside the sandbox",
        ApprovalPolicy::OnRequest | ApprovalPolicy::Granular(_) => {
            "to run a command outside the sandbox, set sandbox_permissions to require_escalated and give a justification"
        }
    };
    write!(text, "Sandbox: {sandbox}.\nNetwork: {network}.\nApprovals: {approvals}.\n</environment>").ok();
    text
}

/// What to say when there is no longer anything to say on `topic`.
pub(crate) fn withdrawal(topic: Topic) -> &'static str {
    match topic {
        Topic::Mode => "<mode>Plan mode is over. Do the work that the user asks for.</mode>",
        Topic::Goal => "<goal>The earlier goal is no longer to be pursued.</goal>",
        Topic::Skills => "<skills>None of the skills listed earlier is available any more.</skills>",
        _ => "The earlier instructions from this source no longer apply.",
    }
}
