"""The app's navigation, behind access control. Start it with `milcore app`."""

import streamlit as st
from starlette.middleware import Middleware

from milcore import doors
from milcore.ui import playback, preload, visitors
from milcore.ui.internals import clicks
from milcore.ui.internals.sessions import SessionCloser

PAGES = {
    "Review": [
        ("cases", "Cases", "image_search"),
        ("new_case", "New case", "add_photo_alternate"),
        ("register", "Register", "monitoring"),
        ("reader_study", "Reader study", "groups"),
    ],
    "Can the risks be trusted?": [
        ("calibration", "Calibration", "adjust"),
        ("performance", "Performance", "table_chart"),
        ("centres", "Centres and subgroups", "domain"),
        ("utility", "Clinical utility", "balance"),
        ("added_value", "Added value", "add_circle"),
        ("compare", "Compare", "compare_arrows"),
    ],
    "Data": [
        ("cohort", "Cohort", "bar_chart"),
        ("report", "Report", "description"),
        ("studies", "Studies", "folder_open"),
    ],
}


def main() -> None:
    preload.wait()
    from milcore.ui import selection, shell

    shell.apply_style()
    clicks.keep_clicks()
    if visitors.current_reader():
        page = st.navigation([st.Page("pages/reading.py", title="Reading")], position="hidden")
    else:
        sections = {section: [_page(*entry) for entry in entries] for section, entries in PAGES.items()}
        page = st.navigation(sections, expanded=True)
        if not page.url_path:
            shell.resume_last_study()
        shell.sidebar()
        selection.note_page(page.title)
    with shell.errors_as_messages():
        page.run()


def _page(script: str, title: str, icon: str) -> st.Page:
    return st.Page(f"pages/{script}.py", title=title, icon=f":material/{icon}:")


doors.enter("app")
preload.start()
app = st.App(
    main,
    routes=playback.routes(),
    middleware=[*visitors.middleware(), *clicks.middleware(), Middleware(SessionCloser)],
)
