"""All use of Streamlit's private parts. Check this folder first when Streamlit is upgraded."""
