//! Fetching llama.cpp and a small model, once.

use std::{
    error::Error,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Outcome, workspace_root};

const LLAMA_CPP: &str = "llama.cpp=9222=cpu*";
const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const MODEL_FILES: [&str; 4] = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"];
const PYTHON_PACKAGES: [&str; 5] = ["gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors"];

pub(super) fn llama_server(cache: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let (prefix, program) = (cache.join("llama"), cache.join("llama/bin/llama-server"));
    if !program.exists() {
        eprintln!("installing {LLAMA_CPP}");
        run(Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel=conda-forge", LLAMA_CPP, "--prefix"])
            .arg(prefix))?;
    }
    Ok(program)
}

pub(super) fn model(cache: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let [venv, weights, model] = ["venv", "weights", "model.gguf"].map(|name| cache.join(name));
    if !model.exists() {
        eprintln!("fetching and converting {MODEL}");
        let tool = |name| Command::new(venv.join("bin").join(name));
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        run(tool("pip").args(["install", "--quiet"]).args(PYTHON_PACKAGES))?;
        run(tool("hf").args(["download", MODEL]).args(MODEL_FILES).arg("--local-dir").arg(&weights))?;
        run(tool("python").arg(beside_this_file("convert.py")).args([&weights, &model]))?;
    }
    Ok(model)
}

pub(super) fn beside_this_file(name: &str) -> PathBuf {
    workspace_root().join("xtask/src/live").join(name)
}

pub(super) fn run(command: &mut Command) -> Outcome {
    let name = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {name}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{name} failed ({status})").into()) }
}
