//! The safe calls, against the real library.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;
use std::sync::{mpsc, Arc, Mutex};
use std::{fs, path::Path, thread};

use jitscope::*;

fn open(detail: Detail) -> Scope {
    Options::new("test").detail(detail).open().unwrap()
}

fn name_at(scope: &Scope, pc: usize) -> Option<String> {
    scope.lookup(pc).map(|hit| hit.name().into_owned())
}

fn kind_of<T>(result: Result<T>) -> ErrorKind {
    io::Error::from(result.err().unwrap()).kind()
}

#[test]
fn code_is_added_moved_and_removed() {
    let (scope, code) = (Scope::open("test").unwrap(), [0u8; 16]);
    let start = code.as_ptr() as usize;
    scope.add(&code, "f").unwrap();
    assert_eq!(scope.lookup(start + 15).unwrap().range(), start as u64..start as u64 + 16);
    scope.move_code(start, 0x1000, 0).unwrap();
    assert_eq!(name_at(&scope, start), None);
    assert_eq!(scope.export("perfmap").unwrap(), b"1000 10 f  \n");
    scope.remove(0x1001, 0).unwrap();
    assert_eq!(name_at(&scope, 0x1000), None);
    assert_eq!(kind_of(scope.add(&[], "empty")), ErrorKind::InvalidInput);
}

#[test]
fn names_of_any_length_and_content_are_passed() {
    let scope = open(Detail::Default);
    for length in [1, 127, 128, 255] {
        let name = "n".repeat(length);
        scope.add_code(&Code::at(0x1000, 1, &name)).unwrap();
        assert_eq!(name_at(&scope, 0x1000), Some(name));
    }
    scope.add_batch(&[Code::at(0x1000, 1, "café\0more"), Code::at(0x2000, 1, "")]).unwrap();
    assert_eq!(name_at(&scope, 0x1000).unwrap(), "café");
    assert_eq!(name_at(&scope, 0x2000).unwrap(), "(anonymous)");
}

#[test]
fn notes_give_lines_inlined_calls_and_ranges() {
    let scope = open(Detail::Src);
    assert!(scope.wants(Wants::LINES) && !scope.wants(Wants::IR | Wants::OPERANDS));
    let mut notes = scope.notes();
    notes.line(1, "forgotten.src", 9, 9);
    notes.reset();
    notes.line(0, "a.src", 3, 1);
    let call = notes.call(0, "inner", "a.src", 4, 2);
    notes.inlined(4, call);
    notes.line(4, "b.src", 7, 3);
    notes.range(12, "tail");
    let code = Code::new(&[0; 16], "outer").runs_at(0x1000).tier("Baseline");
    scope.add_code(&code.notes(&notes)).unwrap();

    assert_eq!(scope.lookup(0x1001).unwrap().position(), ("a.src".into(), 3, 1));
    let mut frames = [Frame::default(); 2];
    let hit = scope.lookup_frames(0x1004, &mut frames).unwrap();
    assert_eq!((hit.tier(), hit.depth()), ("Baseline".into(), 2));
    assert_eq!((frames[0].name(), frames[0].position().1), ("inner".into(), 7));
    assert_eq!((frames[1].name(), frames[1].position().1), ("outer".into(), 4));
    assert_eq!(name_at(&scope, 0x100c).unwrap(), "tail");
}

#[test]
fn a_piece_shares_its_functions_name_and_end() {
    let (scope, cold) = (open(Detail::Src), [0u8; 4]);
    let start = cold.as_ptr() as usize;
    let mut notes = scope.notes();
    notes.line(8, "a.src", 5, 0);
    scope.add_code(&Code::at(0x1000, 8, "f")).unwrap();
    let piece = Code::new(&cold, "").part_of(0x1001).notes(&notes).notes_address(start - 8);
    scope.add_code(&piece).unwrap();
    scope.patch(&cold[1..3]).unwrap();
    let hit = scope.lookup(start).unwrap();
    assert_eq!((hit.name(), hit.position().1), ("f".into(), 5));
    scope.remove(0x1000, 0).unwrap();
    assert_eq!(name_at(&scope, start), None);
}

#[test]
fn a_jitdump_gets_code_ir_sources_and_frames() {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let scope = Options::new("test").dir(dir).outputs("jitdump").open().unwrap();
    scope.set_detail(Detail::IrOps).unwrap();
    scope.add_opcodes("T", &["nop", "load"]).unwrap();
    scope.add_source("eval", Some("the source")).unwrap();
    let mut notes = scope.notes();
    notes.op(0, 1, "r1");
    notes.ir(4, "the ir");
    unsafe { notes.prologue(0) };
    let code = Code::new(b"the code bytes", "f").tier("T").kind(Kind::Stub).notes(&notes);
    assert!(scope.spare(&code) > 0);
    scope.add_code(&code).unwrap();
    scope.add_code(&Code::at(8, 64, "unmapped")).unwrap();
    scope.flush().unwrap();

    let status = scope.output_status("jitdump").unwrap();
    assert_eq!((status.error, status.dropped), (None, 0));
    scope.output_close("jitdump").unwrap();
    let dump = String::from_utf8_lossy(&fs::read(&status.path).unwrap()).into_owned();
    fs::remove_dir_all(status.path.parent().unwrap()).unwrap();
    for text in ["T: f\0the code bytes", "load r1", "the ir", "the source", "unmapped"] {
        assert!(dump.contains(text), "{text}");
    }
    assert_eq!(kind_of(scope.output_status("jitdump")), ErrorKind::NotFound);
}

#[test]
fn the_log_lasts_until_the_last_handle_is_dropped() {
    let (sender, messages) = mpsc::sync_channel(8);
    let log = move |_, message: &str| sender.send(message.to_owned()).unwrap();
    let scope = Options::new("test").log(log).open().unwrap();
    assert!(scope.output_open("jitdmup").is_err());
    assert!(messages.try_recv().unwrap().contains("no output 'jitdmup'"));
    let notes = scope.notes();
    drop(scope);
    assert_eq!(messages.try_recv(), Err(mpsc::TryRecvError::Empty));
    drop(notes);
    assert_eq!(messages.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn a_subscriber_hears_live_code_and_then_each_change() {
    let (scope, (sender, heard)) = (open(Detail::Default), mpsc::channel());
    scope.add_code(&Code::at(0x10, 4, "f").position("a.src", 1, 2)).unwrap();
    let listen = move |change: Change| {
        let text = match change {
            Change::Add(new) => format!("add {}", new.label()),
            Change::Move(old, new) => format!("move {:?} {:?}", old.range(), new.range()),
            Change::Remove(old) => format!("remove {}", old.name()),
            Change::Event(it) => format!("{:?} {} {}", it.kind, it.name, it.reason),
            _ => return,
        };
        sender.send(text).unwrap();
    };
    let subscription = scope.subscribe(Wants::IR | Wants::EVENTS, listen).unwrap();
    assert!(scope.wants(Wants::IR));
    scope.move_code(0x10, 0x20, 4).unwrap();
    let event = Event { address: 0x21, reason: "overflow", ..Event::new(EventKind::BailedOut) };
    scope.add_event(&event).unwrap();
    scope.remove(0x20, 4).unwrap();
    drop(subscription);
    scope.add_code(&Code::at(0x10, 4, "unheard")).unwrap();
    let all = Vec::from_iter(heard);
    assert_eq!(
        all,
        ["add f (a.src:1:2)", "move 16..20 32..36", "BailedOut f overflow", "remove f"]
    );
}

#[test]
fn a_subscription_that_is_dropped_in_its_own_callback_is_not_freed() {
    let (scope, own) = (open(Detail::Default), Arc::new(Mutex::new(None)));
    let inside = Arc::clone(&own);
    let drop_it = move |_: Change| drop(inside.lock().unwrap().take());
    *own.lock().unwrap() = Some(scope.subscribe(Wants::default(), drop_it).unwrap());
    scope.add_code(&Code::at(0x10, 4, "f")).unwrap();
    assert!(own.lock().unwrap().is_none());
    assert_eq!(Arc::strong_count(&own), 2);
}

#[test]
fn threads_share_a_scope_and_its_counters() {
    let scope = open(Detail::Default);
    let make = |name, kind| scope.counter(name, kind, "", 1.0);
    let total = make("compiled", CounterKind::Total).unwrap();
    let sizes = make("sizes", CounterKind::Distribution).unwrap();
    total.set(100);
    thread::scope(|threads| {
        for i in 1..=4 {
            let (scope, total, sizes) = (&scope, &total, &sizes);
            threads.spawn(move || {
                scope.add_code(&Code::at(i << 12, 4, &i.to_string())).unwrap();
                total.add(1);
                sizes.observe(i as i64);
            });
        }
    });
    assert_eq!(name_at(&scope, 0x3000).unwrap(), "3");
    assert_eq!((total.read().unwrap().value, sizes.read().unwrap().sum), (104, 10));
    assert_eq!(kind_of(make("compiled", CounterKind::Total)), ErrorKind::AlreadyExists);
    drop(total);
    assert!(make("compiled", CounterKind::Total).is_ok());
}

#[test]
fn a_guests_stack_is_walked_while_its_thread_has_a_root() {
    const WORD: i32 = std::mem::size_of::<usize>() as i32;
    let scope = open(Detail::Default);
    let outer = [0usize, 100, 1]; // the caller, function and position
    let inner = [outer.as_ptr() as usize, 200, 4];
    let top = inner.as_ptr() as usize;
    let load = |offset| Route::loads(&[offset]);
    let guest = Guest { top: load(0), next: load(0), function: load(WORD), ..Guest::default() };
    scope.guest_declare(&Guest { position: load(2 * WORD).plus(1), ..guest }).unwrap();
    for (id, name) in [(100, "outer"), (200, "inner")] {
        let lines = &[(0, 2), (5, 9)];
        let function = GuestFunction { id, name, length: 8, lines, ..Default::default() };
        scope.guest_add(&function).unwrap();
    }

    let thread = scope.guest_thread(&top as *const usize as usize).unwrap();
    let mut frames = [Frame::default(); 4];
    let mut walk = || {
        let found = scope.guest_stack(&mut frames).iter();
        Vec::from_iter(found.map(|frame| format!("{}:{}", frame.name(), frame.position().1)))
    };
    assert_eq!(walk(), ["inner:9", "outer:2"]);
    scope.guest_remove(200).unwrap();
    assert_eq!(walk(), [":0", "outer:2"]);
    drop(thread);
    assert!(walk().is_empty());
}

#[test]
fn a_profile_is_counted_saved_and_loaded() {
    let shape = ProfileShape { hash: 7, counters: 2, call_sites: 1, value_sites: 1 };
    let scope = open(Detail::Default);
    let profile = scope.profile("f", shape).unwrap();
    scope.add_code(&Code::at(0x1000, 4, "f")).unwrap();
    profile.bind(0x1000).unwrap();
    profile.counters()[1].fetch_add(5, Ordering::Relaxed);
    profile.call_site(0).unwrap().record(0x1000);
    for value in [8, 9, 9] {
        profile.value_site(0).unwrap().record(value);
    }
    assert!(profile.value_site(1).is_none());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("f.proftext");
    scope.export_file("proftext", &path).unwrap();

    let later = open(Detail::Default);
    later.profiles_load(&path).unwrap();
    let profile = later.profile("f", shape).unwrap();
    assert_eq!(profile.read().unwrap(), [0, 5]);
    let values = profile.value_site(0).unwrap().read(4).unwrap();
    assert_eq!(Vec::from_iter(values.iter().map(|v| (v.value, v.count))), [(9, 2), (8, 1)]);
    let callees = profile.call_site(0).unwrap().read(1).unwrap();
    assert_eq!(callees[0].name.as_deref(), Some("f"));
}
