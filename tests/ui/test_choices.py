import pytest
from streamlit.testing.v1 import AppTest


def page():
    import streamlit as st

    from milcore.ui.choices import choose, choose_several

    titles = st.session_state["titles"]
    st.text(choose("One", titles, "a", key="one", widget=getattr(st, st.session_state["widget"])))
    st.text(" ".join(choose_several("Several", titles, key="several")))
    choose("Held by the caller", titles, "a", key="refused", on_change=st.session_state["asked"].append)


def opened(widget):
    app = AppTest.from_function(page, default_timeout=60)
    app.session_state["titles"] = {"a": "Pilot", "b": "Pilot", "c": "Pilot (2)"}
    app.session_state["widget"], app.session_state["asked"] = widget, []
    return app.run()


@pytest.mark.parametrize("widget", ["selectbox", "radio", "segmented_control"])
def test_a_choice_follows_its_id_through_equal_and_changing_titles(widget):
    app = opened(widget)
    assert app.multiselect[0].options == ["Pilot", "Pilot (2)", "Pilot (2) (2)"]
    getattr(app, widget)[0].set_value("Pilot (2)")
    app.multiselect[0].set_value(["Pilot (2)", "Pilot"]).run()
    assert app.text.values == ["b", "b a"]

    app.session_state["titles"] = {"new": "Pilot", "a": "Pilot", "b": "Pilot"}
    assert app.run().text.values == ["b", "b a"]
    assert getattr(app, widget)[0].value == "Pilot (3)"
    assert app.multiselect[0].value == ["Pilot (3)", "Pilot (2)"]

    app.session_state["titles"] = {"new": "Pilot", "a": "Pilot"}
    assert app.run().text.values == ["a", "a"]


def test_a_widget_shows_what_the_caller_holds():
    app = opened("radio")
    app.selectbox[0].select("Pilot (2)").run()
    assert app.session_state["asked"] == ["b"]
    assert app.selectbox[0].value == "Pilot"
