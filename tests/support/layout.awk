# Blanks out the figures and the values of the settings, and keeps every other byte.

# A figure is padded to seven characters, so its padding goes with it and must be there.
function blank_figures(rest,    done, figure, padding) {
  while (match(rest, /[0-9]+\.[0-9]+/)) {
    figure = substr(rest, RSTART, RLENGTH)
    done = done substr(rest, 1, RSTART - 1) "<" (length(figure) - index(figure, ".")) " decimals>"
    rest = substr(rest, RSTART + RLENGTH)
    padding = substr("       ", 1, $0 ~ /^"/ ? 0 : 7 - length(figure))
    if (index(rest "$", padding) != 1 && padding != "") done = done "<unpadded>"
    rest = substr(rest, length(padding) + 1)
  }
  return done rest
}

# A timed run's count is a figure too.
timed && /^ [0-9]+ +[0-9]+ / { match($0, /^ [0-9]+ +/); size = substr($0, 1, RLENGTH); sub(/^ [0-9]+ +[0-9]+ +/, size "<count> ") }
# We list the samples that the row describes, and perftest all but three.
/^[0-9]+, [0-9.e+-]+$/ { if (!listing++) print "<samples>"; next }
/^ (local|remote) address: / { gsub(/0x[0-9a-f]+/, "<hex>"); print; next }
/^ GID: / { gsub(/[0-9][0-9]+/, "<byte>"); print; next }
/^ [A-Za-z].*: / { gsub(/: [A-Za-z0-9]+/, ": <value>"); print; next }
/^"(Device|ibv_wr_API)"/ { sub(/: ".*"/, ": <text>") }
/^"(CQ_Moderation|GID_index|n_iterations|Max_inline_data|Outstand_reads)"/ { sub(/: [0-9]+/, ": <number>") }
/^ #/ { print; next }
{ print blank_figures($0) }
