"""The report's figures: fixed-width panels that the page arranges in a responsive grid."""
