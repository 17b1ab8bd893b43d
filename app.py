"""The app's navigation, behind the request guard. Start it with `milcore app`."""

from pathlib import Path

import streamlit as st

from milcore.ui import guard, shell

PAGES = {
    "Review": [
        ("cases", "Cases", "image_search"),
        ("new_case", "New case", "add_photo_alternate"),
        ("reader_study", "Reader study", "groups"),
    ],
    "Can the risks be trusted?": [
        ("calibration", "Calibration", "adjust"),
        ("performance", "Performance", "table_chart"),
        ("centres", "Centres", "domain"),
        ("utility", "Clinical utility", "balance"),
        ("compare", "Compare", "compare_arrows"),
    ],
    "Data": [
        ("cohort", "Cohort", "bar_chart"),
        ("report", "Report", "description"),
        ("studies", "Studies", "folder_open"),
    ],
}


def main() -> None:
    shell.dress()
    if guard.current_reader():
        with shell.errors_as_messages():
            st.navigation([st.Page("pages/reading.py", title="Reading")], position="hidden").run()
        return
    sections = {
        section: [
            st.Page(f"pages/{script}.py", title=title, icon=f":material/{icon}:")
            for script, title, icon in pages
            if (Path(__file__).parent / f"pages/{script}.py").exists()
        ]
        for section, pages in PAGES.items()
    }
    page = st.navigation({k: v for k, v in sections.items() if v}, expanded=True)
    shell.study_picker()
    shell.research_notice()
    with shell.errors_as_messages():
        page.run()


app = st.App(main, middleware=guard.middleware())
