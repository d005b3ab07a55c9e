//! `--html`: what is on the page, and how it behaves in a browser.

#[path = "support/mod.rs"]
pub mod support;

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use support::{Dump, Elf, Event, Folder, Perf, Sample};

const CODE: u64 = 0x7f00_0000_1000;
const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"></div></script>&amp;";

fn page_of(case: &str, args: &[&str]) -> String {
    let mut command = support::jittui(&Path::new("tests/data").join(case));
    let output = command.args(args).args(["--html", "-"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What follows each `start` in `page`, up to a quote.
fn values<'a>(page: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    page.split(start).skip(1).map(|rest| rest.split('"').next().unwrap())
}

#[track_caller]
fn assert_links_lead_somewhere(page: &str) {
    let ids: HashSet<_> = values(page, " id=\"").collect();
    assert_eq!(ids.len(), values(page, " id=\"").count());
    for link in values(page, " href=\"") {
        assert!(link.strip_prefix('#').is_some_and(|id| ids.contains(id)), "{link}");
    }
}

/// The markup of the row with that anchor.
#[track_caller]
fn row<'a>(page: &'a str, id: &str) -> &'a str {
    page.split_once(&format!("<div id=\"{id}\"")).unwrap().1.split("</div>").next().unwrap()
}

fn jit() -> Perf {
    let mut perf = Perf::of(Event::named("cycles"));
    perf.exec(1, 7, "jit").mmap(2, 7, CODE, 0x100_0000, "//anon");
    perf
}

/// `outer` calls a loop whose name, file and source are all markup. It has 300 cold instructions.
fn program() -> Folder {
    let outer =
        [&[0xe8, 0xfb, 0x0f, 0, 0][..], &[0x74, 0x64, 0xc3], &[0xf8; 300], &[0xc3]].concat();
    let (inner, file) = (CODE + 0x1000, "<b>.js");
    let mut dump = Dump::new(7);
    dump.load(3, CODE, "outer", &outer).lines(inner, file, &[(inner, 1)]);
    dump.load(3, inner, MARKUP, &[0xff, 0xc9, 0x75, 0xfc, 0xc3]);
    let mut perf = jit();
    (0..3).for_each(|_| _ = perf.sample(Sample::at(10, 7, inner).called_from(&[CODE + 5])));
    perf.sample(Sample::at(10, 7, CODE + 5).called_from(&[]));
    Folder::with(perf.file())
        .and("jit-7.dump", dump.file())
        .and(file, format!("secret({MARKUP})\n"))
}

#[test]
fn every_instruction_has_an_anchor_and_jumps_and_calls_are_links() {
    let page = program().text(&["report", "--html", "-"]);
    assert_links_lead_somewhere(&page);
    assert_eq!(values(&page, " id=\"f2-").count(), 304);
    assert!(row(&page, "f2-0").contains("href=\"#f1-0\""));
    assert!(row(&page, "f2-5").contains("<a href=\"#f2-6b\">6b</a>"));
    assert!(row(&page, "f1-2").contains("<a href=\"#f1-0\">0</a>"));
    assert!(
        row(&page, "f1-0").starts_with(" class=hot>") && row(&page, "f1-0").contains("loop 100.0%")
    );
    assert!(row(&page, "s1").contains("href=\"#f1-0\""));
    // The list of loops and the back edge have different targets, so Back can tell them apart.
    assert!(page.contains("href=\"#f1-loop-0\""));
}

#[test]
fn markup_stays_text_and_source_can_stay_out() {
    let folder = program();
    let page = folder.text(&["annotate", "--html", "-", "--source-dir", "."]);
    assert!(
        page.contains("secret(&lt;img src=x onerror=&quot;") && page.contains("&lt;b&gt;.js:1")
    );
    assert!(!page.contains("<img") && !page.contains("<b>"));
    let bare = folder.text(&["annotate", "--html", "-", "--no-source"]);
    assert!(!bare.contains("secret") && bare.contains("Left out: the source text"));
}

#[test]
fn each_command_puts_its_own_subject_first() {
    let sections =
        |case, args| values(&page_of(case, args), "<h2 id=\"").collect::<Vec<_>>().join(" ");
    assert_eq!(sections("recordings/x86-native", &["report"]), "symbols flame loops code");
    assert_eq!(sections("loops", &["loops"]), "loops symbols code");
    assert_eq!(sections("loops", &["annotate"]), "code symbols loops");
    let one = page_of("loops", &["annotate", "chase"]);
    assert!(one.contains("This page has 1 function, with 4.1% of cpu-clock:u."), "{one}");
}

#[test]
fn the_compilations_of_sampled_functions_lead_to_their_code() {
    let (mut perf, mut dump) = (jit(), Dump::new(7));
    dump.load(3, CODE, "JS:^hot a.js:1:1", &[0x90, 0xc3]);
    dump.load(3, CODE + 0x100, "JS:*hot a.js:1:1", &[0x90, 0xc3]);
    dump.load(3, CODE + 0x200, "JS:*never_sampled a.js:9:1", &[0x90, 0xc3]);
    perf.hit(10, 7, CODE + 0x101);
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    let first = folder.text(&["compilations", "--html", "-"]);
    assert_eq!(first.find("<h2 id=\"compilations\""), first.find("<h2"));
    let page = folder.text(&["--html", "-"]);
    let section =
        page.split("<h2 id=\"compilations\"").nth(1).unwrap().split("<h2").next().unwrap();
    assert_eq!(section.matches("<div><a").count(), 3, "{section}");
    assert_eq!(Vec::from_iter(values(section, "href=\"#")), ["f1-1", "f1-1"]);
    assert!(!page.contains("never_sampled"));
}

#[test]
fn the_links_of_real_code_lead_somewhere() {
    for case in ["x86-native", "x86-reuse", "arm64-jit", "arm32-user", "ppc64-user"] {
        assert_links_lead_somewhere(&page_of(&format!("recordings/{case}"), &["report"]));
    }
    assert_links_lead_somewhere(&page_of("loops", &["report", "aarch64.o"]));
}

/// So many functions of `size` instructions, with a sample on every `step`th.
fn many(functions: u64, size: u64, step: usize) -> String {
    let (mut perf, mut dump) = (jit(), Dump::new(7));
    let bytes = [&[0x74, 0x00].repeat(size as usize)[..], &[0xc3]].concat();
    for start in (0..functions).map(|n| CODE + 0x10000 * n) {
        dump.load(3, start, &format!("at_{start:x}"), &bytes);
        (0..size).step_by(step).for_each(|index| _ = perf.hit(10, 7, start + 2 * index));
    }
    let page = Folder::with(perf.file()).and("jit-7.dump", dump.file()).text(&["--html", "-"]);
    assert!(page.len() < 1_000_000);
    assert_links_lead_somewhere(&page);
    page
}

#[test]
fn a_page_keeps_to_its_limits_and_says_what_it_left_out() {
    let says = |page: String, text: &str| {
        let said = page.split("This page has").nth(1).unwrap().split('<').next().unwrap();
        assert!(said.contains(text), "{said}");
    };
    says(
        many(20, 1, 1),
        "19 functions, with 95.0% of cycles. Left out: 1 other function, with 5.0%",
    );
    says(many(100, 1, 1), "50 functions, with 50.0% of cycles. Left out: 50 other functions");
    says(many(10, 700, 700), "10 functions, with 100.0% of cycles. Left out: the cold code of");
    says(many(10, 700, 1), "other functions");
}

#[test]
fn a_huge_function_keeps_its_hottest_code_even_if_it_was_asked_for() {
    let mut dump = Dump::new(7);
    dump.load(3, CODE, "huge", &[&[0xf8; 40_000][..], &[0xc3]].concat());
    let folder =
        Folder::with(jit().hit(10, 7, CODE + 0x9000).file()).and("jit-7.dump", dump.file());
    let page = folder.text(&["annotate", "huge", "--html", "-"]);
    assert!(page.len() < 50_000 && page.contains("the cold code of 1 function"), "{}", page.len());
    assert!(row(&page, "s1").contains("href=\"#f1-9000\""));
    assert_links_lead_somewhere(&page);
}

#[test]
fn a_source_line_is_repeated_after_a_fold() {
    // The first and the last instructions ran, and one line covers all but the very first.
    let code = [&[0xe9, 44, 1, 0, 0][..], &[0xf8; 300], &[0xc3]].concat();
    let mut dump = Dump::new(7);
    dump.lines(CODE, "a.c", &[(CODE, 1), (CODE + 100, 2)]).load(3, CODE, "f", &code);
    let folder = Folder::with(jit().hit(10, 7, CODE).hit(10, 7, CODE + 305).file());
    let folder = folder.and("jit-7.dump", dump.file()).and("a.c", "first\nsecond\n");
    let page = folder.text(&["annotate", "--html", "-", "--source-dir", "."]);
    let after_fold = page.rsplit_once("</details><div").unwrap().1;
    assert!(after_fold.split("id=\"f1-131\"").next().unwrap().contains("second"), "{after_fold}");
}

#[test]
fn the_title_names_the_command_and_a_shared_warning_is_said_once() {
    let page = page_of("recordings/x86-native", &["report"]);
    assert!(
        page.contains("<title>./app … · perf.data</title>") && page.contains(" · x86_64 · Linux ")
    );

    let mut dump = Dump::new(7);
    let mut perf = jit();
    for start in [CODE, CODE + 0x100] {
        dump.load(3, start, &format!("at_{start:x}"), &[0xc3]);
        perf.hit(10, 7, start);
    }
    // No decoder exists for this machine, so each function has the same warning.
    let mut dump = dump.file();
    dump[12] = 250;
    let page = Folder::with(perf.file()).and("jit-7.dump", dump).text(&["--html", "-"]);
    assert_eq!(page.matches("there is no decoder").count(), 1);
    assert_eq!(page.matches("href=\"#note1\"").count(), 2);
    assert_links_lead_somewhere(&page);
}

/// A comparison in which `slower` has a thousand changed cold instructions, and `fresh` is new.
fn comparison() -> String {
    let mut folder = Folder::default();
    for (side, cold, samples) in [("before", 0xf8, 100), ("after", 0xf9, 900)] {
        let mut dump = Dump::new(7);
        let code = [&[0xff, 0xc9, 0x75, 0xfc][..], &[cold; 5000], &[0xc3]].concat();
        dump.load(3, CODE, "slower", &code).load(3, CODE + 0x8000, "fresh", &[0xf8, 0xc3]);
        let mut perf = jit();
        (0..samples).for_each(|_| _ = perf.hit(10, 7, CODE));
        (100..2 * samples - 100).for_each(|_| _ = perf.hit(10, 7, CODE + 0x8000));
        folder = folder.and(&format!("{side}/perf.data"), perf.file());
        folder = folder.and(&format!("{side}/jit-7.dump"), dump.file());
    }
    folder.text(&["diff", "before/perf.data", "after/perf.data", "--html", "-"])
}

#[test]
fn a_comparison_has_the_hot_code_of_what_changed_and_marks_nothing_in_what_is_only_new() {
    let page = comparison();
    assert_links_lead_somewhere(&page);
    let section =
        |name| page.split("<section").find(|it| it.contains(&format!(">{name}</a></h3>")));
    let slower = section("slower").unwrap();
    assert!(
        slower.contains("with changes") && slower.matches("<a href=\"#f1-0-").count() > 2,
        "{slower}"
    );
    assert!(!section("fresh").unwrap().contains(">+"));
    assert!(page.contains("marks an added instruction") && page.len() < 100_000);
}

#[test]
fn a_recording_is_not_overwritten() {
    let folder = program();
    let before = std::fs::read(folder.path("perf.data")).unwrap();
    for command in ["report", "annotate", "loops"] {
        let output = folder.run(&[command, "--html", "perf.data"]);
        assert!(
            String::from_utf8(output.stderr)
                .unwrap()
                .contains("perf.data exists and is not a web page")
        );
        assert_eq!(output.status.code(), Some(1));
        assert!(folder.run(&[command, "--html", "page"]).status.success());
    }
    assert_eq!(std::fs::read(folder.path("perf.data")).unwrap(), before);
}

/// Opens the page at `anchor`, runs the function body `script` there, and gives what that returns.
fn in_chromium(page: &str, anchor: &str, flags: &[&str], script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let probe = format!(
        "<script>onload = () => document.body.dataset.seen = (() => {{ {script} }})()</script>"
    );
    std::fs::write(folder.path().join("page.html"), page.to_owned() + &probe).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--dump-dom",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    // SAFETY: geteuid has no conditions.
    chromium.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox")).args(flags);
    chromium.arg(format!("--user-data-dir={}/profile", folder.path().display()));
    let output =
        chromium.arg(format!("file://{}/page.html#{anchor}", folder.path().display())).output();
    let dom = String::from_utf8(output.unwrap().stdout).unwrap();
    values(&dom, "data-seen=\"").next().unwrap_or_default().into()
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_searches_zooms_and_unfolds() {
    let script = "
        const all = selector => [...document.querySelectorAll(selector)];
        const shown = selector => all(selector).filter(it => it.checkVisibility()).length;
        const press = key => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
        const seen = [document.title, all('img, b').length, shown(':target'), shown('.list a[href]')];
        press('/');
        document.activeElement.value = 'OUT';
        document.activeElement.dispatchEvent(new Event('input'));
        seen.push(shown('.list a[href]'), all('.flame .match').length);
        const leaf = all('.flame a').at(-1);
        all('.flame a')[0].focus();
        [...all('.flame div').map(() => 'ArrowDown'), 'Enter'].forEach(press);
        seen.push(leaf.style.width, document.querySelector('.frame a').hash);
        press('Escape');
        return [...seen, leaf.style.width].join(' ');";
    let page = program().text(&["report", "--html", "-"]);
    assert_eq!(
        in_chromium(&page, "f2-6b", &[], script),
        "jit · perf.data 0 1 7 2 1 100% #f1-0 75%"
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_target_of_a_link_is_in_view_and_uncovered_and_typing_does_not_scroll() {
    let script = "
        const all = selector => [...document.querySelectorAll(selector)];
        const faults = [];
        const isSeen = element => {
            const { left, top, height } = element.getBoundingClientRect();
            const found = document.elementFromPoint(Math.max(left, 12) + 4, top + Math.min(height / 2, 6));
            return element.contains(found);
        };
        const type = text => {
            document.body.dispatchEvent(new KeyboardEvent('keydown', { key: '/', bubbles: true }));
            document.activeElement.select();
            [...text].forEach(letter => document.execCommand('insertText', false, letter));
        };
        const follow = link => {
            link.click();
            const target = document.querySelector(':target');
            const name = target.closest('section')?.querySelector('h3');
            if (!isSeen(target) || name && !isSeen(name)) faults.push(link.hash);
        };
        const some = links => links.filter((_, index) => index % Math.ceil(links.length / 15) === 0);
        const toRows = all('.code a[href^=\"#s\"]');
        [all('nav a'), all('.list a[href]'), all('.code a:not([tabindex])'), toRows].flatMap(some).forEach(follow);

        const names = all('.list a span:last-child').filter(it => it.offsetLeft + 100 > innerWidth);
        if (names.length) faults.push('names');
        const clipped = all('.code:has(.pair)').filter(it => innerWidth > 1200 && it.scrollWidth > it.clientWidth);
        if (clipped.length) faults.push('clipped');

        scrollTo(0, 900);
        const before = scrollY;
        type('no such name');
        if (scrollY !== before) faults.push('scrolled');
        some(toRows).forEach(follow);

        type(all('h3')[0].textContent);
        const count = parseInt(document.querySelector('output').value);
        for (let step = 0; step < count; step++) {
            document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter' }));
            if (!isSeen(document.querySelector('.current'))) faults.push(`match ${step}`);
        }

        const link = all('.code a:not([tabindex])')[0];
        link.click();
        const pushes = [];
        history.pushState = (...it) => pushes.push(it);
        link.click();
        return `${count > 1} ${pushes.length} [${faults}]`;";
    let profile = page_of("recordings/x86-native", &["report"]);
    for (page, size) in [(&profile, "1280,700"), (&profile, "400,700"), (&comparison(), "1280,700")]
    {
        let flag = format!("--window-size={size}");
        assert_eq!(in_chromium(page, "", &[&flag], script), "true 1 []", "{size}");
    }
}

#[test]
#[ignore = "needs chromium"]
fn all_text_has_contrast_in_light_and_dark() {
    // The contrast of WCAG 2, of which 4.5 is enough.
    let script = "
        const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(it => it / 255)
            .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)
            .reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0.05);
        const ground = it => { const own = getComputedStyle(it).backgroundColor;
            return own.startsWith('rgba') ? ground(it.parentElement) : light(own); };
        const ratio = it => light(getComputedStyle(it).color) / ground(it);
        const faint = [...document.querySelectorAll('main *')].filter(it => Math.max(ratio(it), 1 / ratio(it)) < 4.5);
        return `${ground(document.body) > 0.5 ? 'light' : 'dark'} ${faint.length}`;";
    let page = page_of("recordings/x86-native", &["report"]);
    let seen = |scheme| in_chromium(&page, "f1-0", &[scheme], script);
    assert_eq!(seen("--blink-settings=preferredColorScheme=1"), "light 0");
    assert_eq!(seen("--blink-settings=preferredColorScheme=0"), "dark 0");
}

#[test]
fn a_recording_from_elsewhere_takes_a_local_file_only_if_the_user_allows_it() {
    let local = Folder::default().and("notes.txt", "private text\n");
    let local = local.and("tool", Elf::with(&["private_name"]).file());
    let path = |name| local.path(name).into_os_string().into_string().unwrap();
    let mut dump = Dump::new(7);
    dump.lines(CODE, &path("notes.txt"), &[(CODE, 1)]).load(3, CODE, "f", &[0xc3]);
    let mut perf = jit();
    perf.mmap(3, 7, 0x1000, 0x1000, &path("tool")).hit(10, 7, CODE).hit(10, 7, 0x1100);
    let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
    let has = |flags: &[&str]| {
        let page = folder.text(&[&["report", "--html", "-"], flags].concat());
        ["private text", "private_name"].map(|text| page.contains(text))
    };
    assert_eq!(has(&[]), [false, false]);
    assert_eq!(has(&["--source-dir", &path("")]), [true, false]);
    assert_eq!(has(&["--symfs", "/"]), [true, true]);
    assert!(folder.text(&["annotate", "--source", "f"]).contains("private text"));
}
