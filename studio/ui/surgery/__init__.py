"""The Model menu: operations on the whole document, previewed before they are applied."""
