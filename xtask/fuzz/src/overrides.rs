//! `-c KEY=VALUE`, one a line.

use latigo_config::Overrides;

use crate::Target;

pub(crate) const TARGET: Target = Target {
    name: "overrides",
    check,
    example: r#"model=gpt-5.5
mcp_servers."a.b"={ command = "c", args = ['d'], tool_timeout_sec = 1.5, env.E = "f" }
sandbox.allowed_domains = ["@npm", "*.example.com:8"]
approval_policy.granular.rules=true
model_providers.a.experimental_bearer_token=1979-05-27
budget.max_steps=0x10"#,
};

fn check(input: &[u8]) {
    let overrides = stacked(String::from_utf8_lossy(input).lines().map(Into::into));
    if overrides.keys().is_ok() {
        assert!(Overrides::from(overrides.without_secrets()).keys().is_ok(), "a stored thread could not be resumed");
        assert_eq!(stacked(overrides.assignments()), overrides, "another process would get other settings");
    }
}

fn stacked(assignments: impl Iterator<Item = String>) -> Overrides {
    let mut all = Overrides::default();
    assignments.flat_map(|assignment| assignment.parse()).for_each(|upper| all.extend(upper));
    all
}
