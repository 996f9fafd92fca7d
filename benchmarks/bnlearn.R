# Time pc.stable on a CSV file whose text columns are labels. Prints the seconds, then the arcs.
suppressMessages(library(bnlearn))
table <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
for (name in names(table)) if (is.numeric(table[[name]])) table[[name]] <- as.numeric(table[[name]])
test <- if (any(sapply(table, is.factor))) "mi-cg" else "zf"
times <- c()
while (length(times) < 3 && sum(times) < 5) {
  began <- Sys.time()
  graph <- suppressWarnings(pc.stable(table, test = test, alpha = 0.01))
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
cat(min(times), "\n")
cat(match(arcs(graph), names(table)) - 1, "\n")
