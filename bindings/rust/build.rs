//! Compiles the C library with `$CC`, from `jitscope.c` beside this file or else from the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// A setting for this target, under the names that the `cc` crate made customary.
fn setting(name: &str, default: &str) -> Vec<String> {
    let target = env::var("TARGET").unwrap().replace('-', "_");
    let value = [format!("{name}_{target}"), name.to_owned()]
        .iter()
        .inspect(|name| println!("cargo:rerun-if-env-changed={name}"))
        .find_map(|name| env::var(name).ok().filter(|value| !value.trim().is_empty()));
    let words = value.as_deref().unwrap_or(default).split_whitespace();
    words.map(str::to_owned).collect()
}

fn run(name: &str, default: &str, add_arguments: impl FnOnce(&mut Command) -> &mut Command) {
    let words = setting(name, default);
    let mut command = Command::new(&words[0]);
    match add_arguments(command.args(&words[1..])).status() {
        Ok(status) if status.success() => {}
        result => panic!("{command:?} failed with {result:?}; set {name} to a tool for the target"),
    }
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// One source that includes all of the library's, so that the compiler drops unused parts.
fn join(lib: &Path) -> String {
    let mut sources: Vec<_> = listing(lib).iter().flat_map(|layer| listing(layer)).collect();
    sources.retain(|path| path.extension().map_or(false, |end| end == "c"));
    assert!(
        !sources.is_empty(),
        "outside its checkout, this crate needs the jitscope.c and jitscope.h of `make dist` beside Cargo.toml"
    );
    sources.sort_by_key(|path| path.starts_with(lib.join("os"))); // system macros come last
    sources.insert(0, lib.join("os/platform.h"));
    let include = |path: &PathBuf| format!("#include \"{}\"\n", path.display());
    sources.iter().map(include).collect()
}

fn main() {
    let here = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap());
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let (object, archive) = (out.join("jitscope.o"), out.join("libjitscope.a"));
    let mut source = here.join("jitscope.c");
    let mut folders = vec![];
    if source.exists() {
        println!("cargo:rerun-if-changed=jitscope.c");
        println!("cargo:rerun-if-changed=jitscope.h");
    } else {
        folders = vec![here.join("../../lib"), here.join("../../include")];
        source = out.join("jitscope.c");
        fs::write(&source, join(&folders[0])).unwrap();
    }

    run("CC", "cc", |cc| {
        for folder in &folders {
            println!("cargo:rerun-if-changed={}", folder.display());
            cc.arg("-I").arg(folder);
        }
        cc.arg(format!("-O{}", env::var("OPT_LEVEL").unwrap().replace('z', "s")))
            .args(["-std=c11", "-fPIC", "-ffunction-sections", "-fdata-sections"])
            .args(["-fvisibility=hidden", "-DJITSCOPE_API="])
            .args(setting("CFLAGS", ""))
            .args([Path::new("-c"), &source, Path::new("-o"), &object])
    });
    run("AR", "ar", |ar| ar.arg("crs").arg(&archive).arg(&object));

    println!("cargo:rustc-link-search=native={}", out.display());
    println!("cargo:rustc-link-lib=static=jitscope");
}
