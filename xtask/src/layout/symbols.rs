//! The functions in a program.

use std::{error::Error, path::Path, process::Command};

pub(super) struct Function {
    /// From the start of the loaded program. Functions with the same code share one.
    pub(super) address: usize,
    pub(super) name: String,
}

pub(super) fn functions_in(program: &Path) -> Result<Vec<Function>, Box<dyn Error>> {
    let table = String::from_utf8(Command::new("readelf").args(["--symbols", "--wide"]).arg(program).output()?.stdout)?;
    let function = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, _, "FUNC", _, _, section, name] if section != "UND" => {
            Some(Function { address: usize::from_str_radix(address, 16).ok()?, name: name.into() })
        }
        _ => None,
    };
    let functions: Vec<_> = table.lines().filter_map(function).collect();
    if functions.is_empty() { Err("the program has no symbols".into()) } else { Ok(functions) }
}

impl Function {
    /// A pattern for this function's name, and for those of its other copies.
    pub(super) fn any_copy(&self) -> String {
        match (self.name.rfind("17h"), self.name.split_once('.')) {
            (Some(hash), _) if self.name.starts_with("_ZN") => format!("{}17h*", &self.name[..hash]),
            // Each crate's copy of one of the standard library's functions gets a number.
            (_, Some((function, _))) => format!("{function}.*"),
            _ => self.name.clone(),
        }
    }
}
