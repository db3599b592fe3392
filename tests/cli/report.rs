//! `report.html`, opened in Chromium.

use std::process::Command;

use serde_json::Value;

use crate::support::{CLUSTER, JOBS, Sandbox, assert_has};

const HOSTILE: &str = "</script><img/src=x/onerror=alert(1)>";

/// Runs after the page's own script and leaves what it sees in the title.
const PROBE: &str = r#"<script type="module">
const canvas = [...document.querySelectorAll("canvas")].find((it) => it.checkVisibility());
const settle = () => new Promise((done) => setTimeout(done, 100));
const press = (name) => [...canvas.parentNode.querySelectorAll("button")].find((it) => it.textContent === name).click();
await settle();
press("All");
const whole = { ...canvas.dataset };
const { left, top } = canvas.getBoundingClientRect();
canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: left + 90, clientY: top + 5 }));
const pointedAt = canvas.parentNode.querySelector("output").textContent;
press("Zoom in");
document.title = JSON.stringify({
  whole, pointedAt, zoomed: canvas.dataset, images: document.images.length,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  panels: [...document.querySelectorAll("section")].map((it) => it.hidden),
}).replace(/[<>&]/g, (sign) => "\\u00" + sign.charCodeAt(0).toString(16));
</script></body>"#;

/// What the probe saw in a window of this width; `None` where Chromium is not installed.
fn open(sandbox: &Sandbox, width: u32) -> Option<Value> {
    sandbox.write("probed.html", sandbox.read("out/report.html").replace("</body>", PROBE));
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let browser = Command::new("chromium")
        .args(["--headless", "--dump-dom", "--virtual-time-budget=2000", &format!("--window-size={width},900")])
        .args(quiet.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(sandbox.path("probed.html"))
        .output();
    let page = String::from_utf8(
        browser.inspect_err(|error| eprintln!("skipped, for want of chromium: {error}")).ok()?.stdout,
    )
    .unwrap();
    let title = page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>")).expect("a page").0;
    Some(
        serde_json::from_str(title)
            .unwrap_or_else(|_| panic!("the page's script failed, and left the title {title:?}")),
    )
}

fn sandbox() -> Sandbox {
    Sandbox::with(&[("slurm.conf", CLUSTER), ("jobs.csv", &JOBS.replace("ada", HOSTILE))])
}

#[test]
fn a_runs_report_zooms_and_keeps_names_as_text() {
    let sandbox = sandbox();
    sandbox.run("run --conf slurm.conf --jobs jobs.csv --policy fcfs --out out").exits(0);
    let page = sandbox.read("out/report.html");
    assert!(!page.contains(HOSTILE) && !page.contains("http:") && !page.contains("https:"));
    assert_has(&page, &["<h1>3 of 4 jobs started (1 refused)", "queuecast run --conf slurm.conf --jobs jobs.csv"]);
    let Some(seen) = open(&sandbox, 1200) else { return };
    assert_eq!(seen["whole"], serde_json::json!({ "from": "0", "to": "1600", "jobs": "3" }));
    assert_eq!(seen["zoomed"], serde_json::json!({ "from": "400", "to": "1200", "jobs": "2" }));
    assert_has(seen["pointedAt"].as_str().unwrap(), &["n1 at", &format!("job 1 of {HOSTILE} waited 0 s")]);
    assert_eq!(seen["images"], 0);
}

#[test]
fn a_sweeps_report_fits_a_narrow_window_and_shows_one_variant_at_a_time() {
    let sandbox = sandbox();
    sandbox.run("sweep --conf slurm.conf --jobs jobs.csv --vary policy=fcfs,easy --replicates 2 --out out").exits(0);
    assert_has(&sandbox.read("out/report.html"), &["with its noise band", "1 refused", "Jobs waiting"]);
    let Some(seen) = open(&sandbox, 400) else { return };
    assert_eq!((&seen["overflow"], &seen["panels"]), (&0.into(), &serde_json::json!([false, true])));
}

#[test]
fn too_many_jobs_to_draw_become_a_picture_of_load() {
    let jobs: String =
        (1..=20_001).map(|job| format!("{job} {job}0 0 60 1 -1 -1 1 60 -1 1 1 1 1 1 1 -1 -1\n")).collect();
    let sandbox = Sandbox::with(&[("slurm.conf", CLUSTER), ("jobs.swf", &jobs)]);
    sandbox
        .run(
            "sweep --conf slurm.conf --jobs jobs.swf --policy fcfs --vary policy=fcfs --replicates 1 --brief --out out",
        )
        .exits(0);
    let page = sandbox.read("out/report.html");
    assert!(page.contains("darker means busier") && page.len() < 100_000);
    let Some(seen) = open(&sandbox, 800) else { return };
    assert_eq!(seen["whole"]["jobs"], "0");
}
