//! The hosts that each package manager downloads from by default.

pub(crate) const PRESETS: [(&str, &[&str]); 8] = [
    ("@crates", &["crates.io", "index.crates.io", "static.crates.io"]),
    ("@github", &["github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"]),
    ("@go", &["proxy.golang.org", "sum.golang.org"]),
    ("@maven", &["repo.maven.apache.org", "repo1.maven.org"]),
    ("@npm", &["registry.npmjs.org", "registry.yarnpkg.com"]),
    ("@nuget", &["api.nuget.org", "globalcdn.nuget.org"]),
    ("@pypi", &["pypi.org", "files.pythonhosted.org"]),
    ("@rubygems", &["rubygems.org", "index.rubygems.org"]),
];
