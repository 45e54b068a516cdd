//! Exports LuaJIT's API from the binary, and sees that it gets the bundled PCRE2.

use std::env;
use std::path::PathBuf;

/// As in Cargo.lock, which a test sees to.
const PCRE2_SYS: &str = "pcre2-sys-0.2.10";

fn main() {
    // The C modules that scripts load expect to find it there.
    let flag = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-export_dynamic",
        _ => "--export-dynamic-symbol=lua*",
    };
    println!("cargo::rustc-link-arg-bins=-Wl,{flag}");
    println!("cargo::rustc-env=PCRE2_SYS={PCRE2_SYS}");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=PCRE2_SYS_STATIC");
    let is_musl = env::var("CARGO_CFG_TARGET_ENV").as_deref() == Ok("musl");
    if env::var("PCRE2_SYS_STATIC").as_deref() != Ok("1") && !is_musl {
        link_bundled_pcre2();
    }
}

/// Only that variable keeps `pcre2-sys` from the system's PCRE2, which may be too old for our patterns, and
/// `cargo install --git` doesn't read it from `.cargo/config.toml`. So this builds the crate's own copy, as the crate
/// would. Linked whole and first, it leaves no symbol for the other to provide.
fn link_bundled_pcre2() {
    let source =
        pcre2_source().expect("the source of pcre2-sys is not in Cargo's cache; build with PCRE2_SYS_STATIC=1");
    let mut build = cc::Build::new();
    for name in ["HAVE_CONFIG_H", "HAVE_MEMMOVE", "HAVE_STDLIB_H", "PCRE2_STATIC", "STDC_HEADERS"] {
        build.define(name, "1");
    }
    for name in ["SUPPORT_JIT", "SUPPORT_PCRE2_8", "SUPPORT_UNICODE"] {
        build.define(name, "1");
    }
    let included_by_others = ["pcre2_jit_match.c", "pcre2_jit_misc.c", "pcre2_ucptables.c"];
    let files = source.join("src").read_dir().expect("pcre2-sys has PCRE2's source").flatten().map(|file| file.path());
    let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "c"));
    build.files(files.filter(|file| !included_by_others.iter().any(|name| file.ends_with(name))));
    build.includes(["src", "deps", "include"].map(|folder| source.join(folder)));
    build.define("PCRE2_CODE_UNIT_WIDTH", "8").warnings(false);
    build.link_lib_modifier("+whole-archive").compile("bundled_pcre2");
}

/// Cargo has unpacked every dependency before it runs this.
fn pcre2_source() -> Option<PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")))?;
    let registries = home.join("registry/src").read_dir().ok()?.flatten();
    registries.map(|registry| registry.path().join(PCRE2_SYS).join("upstream")).find(|source| source.is_dir())
}
