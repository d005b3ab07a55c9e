use std::io::Write;

use super::*;
use crate::code::elf::tests::{bytes_of, describe};
use crate::files::Opened;
use crate::files::tests::{Scene, Server, damaged, object, online_finder, response, wanted};

/// Where KASLR put the kernel that is linked at 0xffffffff81000000.
const TEXT: u64 = 0xffff_ffff_9a00_0000;
const MODULE: u64 = 0xffff_ffff_c010_0000;

const KALLSYMS: &str = "\
0000000000000000 A fixed_percpu_data
ffffffff9a000000 T entry
ffffffff9a000000 T _text
ffffffff9a000003 T __read_clock
ffffffff9a000003 T read_clock
ffffffff9a00000b T ktime_get
ffffffff9a000020 T _etext
ffffffff9a000158 B jiffies
ffffffffc0100040 t slow\t[my_module]
ffffffffc0100000 T work\t[my_module]
ffffffffc0200000 t bpf_prog_6deef7357e7b4530_filter\t[bpf]
";

fn kernel(scene: &Scene, text: u64) -> Kernel {
    kernel_with(scene, "x86_64", text, MODULE)
}

fn kernel_with(scene: &Scene, architecture: &str, text: u64, module: u64) -> Kernel {
    let image = KernelImage {
        build_id: if architecture == "x86_64" {
            wanted("", "vmlinux-x86_64").build_id
        } else {
            None
        },
        reference: Some(("_text".into(), Address(text))),
        ..KernelImage::default()
    };
    let file = wanted("/lib/modules/0/my-module.ko.xz", &format!("module-{architecture}.ko"));
    Kernel::new(
        &scene.finder(),
        image,
        vec![KernelModule { file, start: Address(module), size: 0x1000 }],
    )
}

fn place(kernel: &Kernel, address: u64) -> String {
    let place = kernel.locate(Address(address));
    place.map_or("-".into(), |place| format!("{}+{}", place.name, place.distance))
}

fn function(kernel: &Kernel, address: u64) -> KernelFunction {
    kernel.function_at(Address(address)).unwrap()
}

fn with_kallsyms(text: impl AsRef<[u8]>) -> Scene {
    let scene = Scene::new();
    scene.put("run/kallsyms", text);
    scene
}

#[test]
fn vmlinux_moves_to_where_the_kernel_ran() {
    let scene = Scene::new();
    scene.put("run/vmlinux", object("vmlinux-x86_64"));
    let kernel = kernel(&scene, TEXT);
    let places = [0, 2, 0xc].map(|offset| place(&kernel, TEXT + offset));
    assert_eq!(places, ["entry+0", "entry_after_frame+1", "ktime_get+1"]);
    let ktime_get = function(&kernel, TEXT + 0xc);
    assert_eq!(
        (kernel.name(ktime_get), ktime_get.address),
        ("ktime_get".into(), Address(TEXT + 0xb))
    );
    assert_eq!(kernel.read(ktime_get.address, 10), Some(bytes_of(kernel.body(ktime_get).unwrap())));
    assert_eq!(describe(&kernel.lines(ktime_get)), ["0 kernel.c:4"]);
    assert_eq!(kernel.diagnostics(), []);
}

#[test]
fn a_hidden_kernel_address_is_reported() {
    let scene = Scene::new();
    scene.put("run/vmlinux", object("vmlinux-x86_64"));
    let kernel = kernel(&scene, 0);
    assert_eq!(place(&kernel, 0xffff_ffff_8100_000b), "ktime_get+0");
    assert!(kernel.diagnostics()[0].to_string().contains("kptr_restrict"));
}

#[test]
fn another_kernel_is_not_used_even_when_it_is_given() {
    let mut scene = with_kallsyms(KALLSYMS);
    scene.search.vmlinux = Some(scene.put("other", object("vmlinux-ppc64")));
    let kernel = kernel(&scene, TEXT);
    assert_eq!(place(&kernel, TEXT + 0xb), "ktime_get+0");
    let refusal = kernel.body(function(&kernel, TEXT + 0xb)).unwrap_err();
    assert!(
        refusal.cause.starts_with("--vmlinux") && refusal.cause.contains("rebuilt"),
        "{refusal}"
    );
    assert_eq!(kernel.diagnostics(), [refusal]);
}

#[test]
fn kallsyms_reads_the_same_however_it_was_saved() {
    let windows =
        format!("\u{feff}{}", KALLSYMS.replace('\n', " \r\n\r\n").replace("ffffffff", "FFFFFFFF"));
    for text in [KALLSYMS, &windows, &format!("$ sudo cat /proc/kallsyms\n{KALLSYMS}ffff")] {
        let scene = with_kallsyms(text);
        let kernel = kernel(&scene, TEXT);
        let places = [
            TEXT,
            TEXT + 4,
            TEXT + 0x30,
            TEXT + 0x158,
            MODULE + 0x41,
            MODULE + 0x10_0008,
            MODULE + 0x20_0000,
        ];
        let expected =
            "entry+0 read_clock+1 - jiffies+0 slow+1 bpf_prog_6deef7357e7b4530_filter+8 -";
        assert_eq!(places.map(|address| place(&kernel, address)).join(" "), expected);
        assert_eq!(kernel.function_at(Address(TEXT + 0x158)), None);
    }
}

#[test]
fn code_that_only_kallsyms_knows_says_where_to_get_it() {
    let scene = with_kallsyms(KALLSYMS);
    let kernel = kernel(&scene, TEXT);
    for (address, hint) in [
        (TEXT, "--vmlinux"),
        (MODULE, "my-module.ko.xz (build id"),
        (MODULE + 0x10_0000, "--kcore"),
    ] {
        let function = function(&kernel, address);
        assert_eq!(kernel.why_no_code(function), kernel.body(function).err());
        assert!(kernel.body(function).unwrap_err().to_string().contains(hint), "{hint}");
    }
}

#[test]
fn kallsyms_of_another_boot_must_have_the_size_of_the_recorded_kernel() {
    let scene = with_kallsyms(KALLSYMS);
    let text = TEXT + 0x20_0000;
    let with_size = |size: u64| {
        let reference = Some(("_text".into(), Address(text)));
        let image =
            KernelImage { reference, end: Some(Address(text + size)), ..Default::default() };
        let kernel = Kernel::new(&scene.finder(), image, Vec::new());
        (place(&kernel, text + 0xb), kernel.diagnostics().len())
    };
    assert_eq!(with_size(0x20), ("ktime_get+0".into(), 0));
    assert_eq!(with_size(0x30).0, "-");
    // An old perf maps the kernel up to the end of memory, which shows nothing.
    assert_eq!(with_size(u64::MAX - text), ("ktime_get+0".into(), 1));
}

#[test]
fn kallsyms_of_another_boot_names_the_kernel_but_not_its_modules() {
    let scene = with_kallsyms(KALLSYMS);
    let rebooted = kernel(&scene, TEXT + 0x20_0000);
    assert_eq!(
        [place(&rebooted, TEXT + 0x20_000b), place(&rebooted, MODULE)],
        ["ktime_get+0", "-"]
    );
    assert!(rebooted.diagnostics()[0].cause.contains("wrong if that boot ran another kernel"));
    let other = kernel(&scene, TEXT + 0x10);
    assert_eq!(place(&other, TEXT + 0x1b), "-");
    assert!(other.why_unnamed(Address(TEXT)).cause.ends_with("is from another kernel"));
}

#[test]
fn another_modules_symbols_do_not_name_the_recorded_one() {
    let scene = with_kallsyms(KALLSYMS.replace("my_module", "unloaded"));
    assert_eq!(place(&kernel(&scene, TEXT), MODULE), "-");
}

#[test]
fn vmlinux_is_downloaded_for_code_and_not_for_names() {
    let scene = Scene::new();
    let server = Server::start(|_| response(200, &object("vmlinux-x86_64")));
    scene.put("run/kallsyms", "ffffffff81000000 T entry\nffffffff81000003 T read_clock\n");
    let image =
        KernelImage { build_id: wanted("", "vmlinux-x86_64").build_id, ..KernelImage::default() };
    let kernel = Kernel::new(
        &online_finder(&scene, true, &[("DEBUGINFOD_URLS", &server.url)]),
        image,
        Vec::new(),
    );
    let entry = kernel.function_at(Address(0xffff_ffff_8100_0000)).unwrap();
    assert_eq!((kernel.why_no_code(entry), server.requests()), (None, vec![]));
    assert_eq!(bytes_of(kernel.body(entry).unwrap()), [0x90, 0x90, 0xc3]);
}

#[test]
fn missing_and_hidden_symbols_have_their_remedies() {
    let why = |scene: &Scene| kernel(scene, TEXT).why_unnamed(Address(TEXT)).to_string();
    assert!(why(&Scene::new()).contains("--kallsyms"));
    assert!(
        why(&with_kallsyms("0000000000000000 T _text\n0000000000000000 t f\n"))
            .contains("kptr_restrict")
    );
    assert!(why(&with_kallsyms("")).contains("not a list of kernel symbols"));
}

#[test]
fn a_compressed_module_calls_into_itself_and_the_kernel() {
    let module = object("module-x86_64.ko");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&module).unwrap();
    for (name, content) in [
        ("my-module.ko.gz", gzip.finish().unwrap()),
        ("my-module.ko.zst", zstd::encode_all(module.as_slice(), 0).unwrap()),
        ("my-module.ko.xz", object("module-x86_64.ko.xz")),
        ("my-module.ko", module.clone()),
    ] {
        let scene = Scene::new();
        scene.put("run/vmlinux", object("vmlinux-x86_64"));
        scene.put(format!("run/symfs/lib/modules/0/{name}"), content);
        let kernel = kernel(&scene, TEXT);
        let work = bytes_of(kernel.body(function(&kernel, MODULE + 3)).unwrap());
        let callee = |end: usize| {
            let distance = i32::from_le_bytes(work[end - 4..end].try_into().unwrap());
            place(&kernel, (MODULE + end as u64).wrapping_add_signed(distance.into()))
        };
        assert_eq!([callee(6), callee(14)], ["slow+0", "ktime_get+0"], "{name}");
        assert_eq!(
            describe(&kernel.lines(function(&kernel, MODULE + 0x13))),
            ["0 module.c:5", "4 module.c:6"]
        );
    }
}

#[test]
fn a_modules_function_has_its_address_from_kallsyms_and_its_code_from_the_file() {
    const IMUL: [u8; 4] = [0x48, 0x0f, 0xaf, 0xff];
    let scene = with_kallsyms(KALLSYMS);
    scene.put("run/my-module.ko", object("module-x86_64.ko"));
    let kernel = kernel(&scene, TEXT);
    assert!(bytes_of(kernel.body(function(&kernel, MODULE + 0x42)).unwrap()).starts_with(&IMUL));
}

#[test]
fn branches_in_risc_modules_are_relocated() {
    for (architecture, name, offset, call) in
        [("ppc64", ".work", 0x10, [0x48, 0, 0, 0x35]), ("aarch64", "work", 0xc, [7, 0, 0, 0x94])]
    {
        let scene = Scene::new();
        scene.put("run/my-module.ko", object(&format!("module-{architecture}.ko")));
        let kernel = kernel_with(&scene, architecture, TEXT, MODULE);
        let work = function(&kernel, MODULE);
        assert_eq!(kernel.name(work), name);
        assert_eq!(bytes_of(kernel.body(work).unwrap())[offset..offset + 4], call);
    }
}

#[test]
fn damaged_kallsyms_is_refused_or_read() {
    let extremes =
        format!("{KALLSYMS}ffffffffffffffff T last\nfffffffffffff000 T page\n0 t first\n");
    let mut named = 0;
    for bytes in damaged(extremes.as_bytes(), 2000) {
        let file = Opened { path: "kallsyms".into(), bytes: bytes.into() };
        let Ok(list) = Kallsyms::parse(file, Some(("_text", Address(TEXT + 0x1000))), None) else {
            continue;
        };
        for address in [0, TEXT + 0x1004, MODULE, u64::MAX - 1, u64::MAX].map(Address) {
            if let Some(listed) = list.at(address) {
                assert!(address.within(listed.address, listed.size).is_some());
                named += 1;
            }
        }
    }
    assert!(named > 1000, "{named}");
}

/// A core file with one segment of code.
fn kcore(address: u64, code: &[u8]) -> Vec<u8> {
    let mut header = object("vmlinux-x86_64")[..64].to_vec();
    header[16] = object::elf::ET_CORE.0 as u8;
    (header[56], header[60], header[62]) = (1, 0, 0);
    header[40..48].fill(0);
    let size = code.len() as u64;
    let segment = [7 << 32 | 1, 120, address, 0, size, size, 1].map(u64::to_le_bytes);
    [&header, segment.as_flattened(), code].concat()
}

#[test]
fn kcore_has_the_code_as_it_ran_and_needs_no_vmlinux() {
    let scene = Scene::new();
    std::fs::remove_file(scene.path("run/perf.data")).unwrap();
    scene.put("run/perf.data/kcore_dir/kallsyms", KALLSYMS);
    let code = Vec::from_iter((1..=0x20).chain([0; 8]));
    scene.put("run/perf.data/kcore_dir/kcore", kcore(TEXT, &code));
    for has_vmlinux in [false, true] {
        has_vmlinux.then(|| scene.put("run/vmlinux", object("vmlinux-x86_64")));
        let kernel = kernel(&scene, TEXT);
        let ktime_get = function(&kernel, TEXT + 0xb);
        let body = kernel.body(ktime_get).unwrap();
        assert_eq!((&body.caveat, kernel.why_no_code(ktime_get)), (&None, None));
        assert_eq!(bytes_of(body)[..2], [0xc, 0xd]);
        assert_eq!(kernel.lines(ktime_get).runs.is_empty(), !has_vmlinux);
        assert_eq!(kernel.generated_body(Address(TEXT + 0x20), 8), None);
    }
}

#[test]
fn bpf_programs_have_the_code_in_the_recording() {
    const PROGRAM: u64 = 0xffff_ffff_c020_0000;
    // The code is at 24 in the arrays, after two addresses and two sizes.
    let mut info = [0u64; 28];
    (info[3], info[13], info[14], info[15]) = (24, 2 << 32 | 2, 0, 16);
    let head = [27 << 32 | size_of_val(&info) as u64, 0b11001];
    let words = [&head[..], &info, &[PROGRAM, PROGRAM + 0x100, 1 << 32 | 2]].concat();
    let program =
        Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes).chain([0x90, 0xc3, 0xcc]));
    let programs = [&[1, 0, 0, 0], &*program].concat();

    let scene = with_kallsyms(KALLSYMS);
    let mut kernel = kernel(&scene, TEXT);
    kernel.image.machine = Some(Machine { number: 62, endian: Endian::Little });
    kernel.set_bpf_programs(&programs, Endian::Little);
    assert_eq!(bytes_of(kernel.body(function(&kernel, PROGRAM + 1)).unwrap()), [0x90, 0xc3]);
    assert_eq!(kernel.generated_body(Address(PROGRAM + 0x100), 1).map(bytes_of), Some(vec![0xcc]));
    for programs in damaged(&programs, 200) {
        let functions = bpf::functions(&programs, Endian::Little);
        assert!(functions.iter().map(|(_, code)| code.len()).sum::<usize>() <= programs.len());
    }
}
