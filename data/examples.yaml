# Four classic datasets; README.md gives their sources. Paths are relative to this file.
datasets:
  faithful:
    path: faithful.csv
    column: [eruptions, waiting]
  iris:
    path: iris.csv
    column: [Sepal.Length, Sepal.Width, Petal.Length, Petal.Width]
  enzyme:
    path: enzyme.csv
  stamps:
    path: stamps.csv
