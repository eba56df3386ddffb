use std::fs;

use latigo_sandbox::{Confinement, SeatbeltProfile, Wishes};

#[test]
fn the_macos_profile_follows_the_same_rules() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let workspace = root.join("temp/a \"quoted\" name/work");
    for path in [workspace.join(".git"), root.join("user/.ssh"), root.join("home/skills")] {
        fs::create_dir_all(path).unwrap();
    }
    let wishes = Wishes {
        writable: vec![workspace.clone()],
        workspace,
        temporary: vec![root.join("temp")],
        user_home: Some(root.join("user")),
        hidden: vec![root.join("home")],
        readable: vec![root.join("home/skills")],
        network: true,
        allow_commit: false,
    };
    let SeatbeltProfile { text, paths } = SeatbeltProfile::new(&Confinement::new(wishes).rules());
    assert!(!text.contains("quoted"), "no path is ever part of the profile's text");

    // Shown with its parameters filled in, and without the rules for this machine's own system files.
    let filled = paths.iter().enumerate().fold(text, |text, (index, path)| {
        let shown = path.strip_prefix(&root).map_or("ELSEWHERE".into(), |path| format!("<{}>", path.display()));
        text.replace(&format!("(param \"PATH_{index}\")"), &shown)
    });
    let ours: Vec<&str> = filled.lines().filter(|line| !line.contains("ELSEWHERE")).collect();
    insta::assert_snapshot!(ours.join("\n"));
}
