# Time tabu on each CSV file, whose text columns are labels. Prints a line of the seconds and the DAG's arcs for each.
suppressMessages(library(bnlearn))
for (path in commandArgs(TRUE)) {
  table <- read.csv(path, stringsAsFactors = TRUE, na.strings = "")
  for (name in names(table)) if (is.numeric(table[[name]])) table[[name]] <- as.numeric(table[[name]])
  varies <- sapply(table, function(cells) length(unique(na.omit(cells))) > 1)
  began <- Sys.time()
  graph <- suppressWarnings(tabu(table[varies]))
  cat(as.numeric(Sys.time() - began, units = "secs"), match(arcs(graph), names(table)) - 1, "\n")
}
