"""A page that is slow, and moves, in just the places where Streamlit would lose an input."""

import time

import streamlit as st

from milcore.ui.internals import clicks


def save_note():
    time.sleep(1)
    st.session_state["done"].append(st.session_state["note"])


def main():
    clicks.keep_clicks()
    done = st.session_state.setdefault("done", [])
    st.title("Slow")
    st.text_input("Note", key="note", on_change=save_note)
    st.button("Next", on_click=done.append, args=("next",))
    if st.text_input("Name"):
        st.container(height=200).warning("That name is taken.")
    st.button("Train", on_click=done.append, args=("train",))
    other = st.checkbox("Other")
    if st.session_state.get("save"):
        time.sleep(1.5)
    if st.button("Save", key="save"):
        done.append("save")
    age = st.text_input("Age")
    time.sleep(0.5 if age else 0)
    st.download_button("Download", lambda: age, on_click="ignore", help="With a tooltip, as in the app")
    for name in st.session_state.setdefault("files", ["a", "b", "c"]):
        st.button("Remove", key=name, on_click=st.session_state["files"].remove, args=(name,))
    st.text(f"Done: {' '.join(done)}. Other: {other}")


app = st.App(main, middleware=clicks.middleware())
