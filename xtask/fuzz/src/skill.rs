//! The front matter of a skill.

use std::fs;

use latigo_protocol::SkillScope;
use latigo_tools::skills::Finder;

use crate::Target;

pub(crate) const TARGET: Target = Target {
    name: "skill",
    check,
    example: r#"---
name: "deploy"
description: >
  Use when: shipping # or not
metadata:
  short-description: &a [ship, *a]
disable-model-invocation: yes
---
Body"#,
};

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace(['\r', '\u{feff}'], "");
    let folder = tempfile::tempdir().unwrap();
    let read = |text: String| {
        fs::write(folder.path().join("SKILL.md"), text).unwrap();
        Finder::default().find([(folder.path().into(), SkillScope::User)])
    };
    let (plain, from_windows) = (read(text.clone()), read(format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    assert_eq!(format!("{plain:?}"), format!("{from_windows:?}"));
    assert_eq!(plain.skills.len() + plain.problems.len(), 1, "it neither loads nor is reported");

    // Each skill is one line of the list that the model gets.
    for skill in plain.skills {
        let (name, description) = (skill.metadata.name, skill.metadata.description);
        assert!(!name.is_empty() && !description.is_empty() && !name.contains('\n') && !description.contains('\n'));
    }
}
