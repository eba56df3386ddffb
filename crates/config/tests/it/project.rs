use std::fs;

use latigo_config::repository_root;

#[test]
fn a_repository_has_a_git_folder_or_a_file_that_names_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for name in [".git", "empty/.git", "worktree"] {
        fs::create_dir_all(path(name)).unwrap();
    }
    fs::write(path(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    fs::write(path("worktree/.git"), "gitdir: ../.git/worktrees/one\n").unwrap();
    assert_eq!(repository_root(&path("empty")), Some(folder.path()));
    assert_eq!(repository_root(&path("worktree")), Some(&*path("worktree")));
}
