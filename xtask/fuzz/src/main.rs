//! libFuzzer's entry. `FUZZ_TARGET` names the target; without it, the names are listed.

#![no_main]

use std::{env, process, sync::LazyLock};

use latigo_fuzz::{TARGETS, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0)
    };
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| (TARGET.check)(input));

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match TARGET.mutate(&buffer[..size], seed).filter(|mutant| mutant.len() <= max_size) {
        Some(mutant) => {
            buffer[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => fuzzer_mutate(buffer, size, max_size),
    }
});
