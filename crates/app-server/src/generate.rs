//! `generate-ts` and `generate-json-schema`, which write the protocol's bindings to a folder.

use std::{fs, io, path::PathBuf};

use latigo_protocol::bindings;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Write the protocol's types as TypeScript
    GenerateTs(Options),
    /// Write the protocol's JSON Schema
    GenerateJsonSchema(Options),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The folder to write to. It is made if need be
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Changes nothing: the output always has every method
    #[arg(long)]
    experimental: bool,
}

impl Command {
    pub(crate) fn run(self) -> io::Result<()> {
        let (Options { out, .. }, files) = match self {
            Self::GenerateTs(options) => (options, bindings::typescript_files()),
            Self::GenerateJsonSchema(options) => (options, bindings::json_schema_files()),
        };
        fs::create_dir_all(&out)
            .and_then(|()| files.iter().try_for_each(|file| fs::write(out.join(&file.name), &file.text)))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot write to {}: {error}", out.display())))
    }
}
